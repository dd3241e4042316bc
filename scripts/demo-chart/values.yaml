tag: 1.4.2
replicas: 3
password: opensesame
cache: true
