tag: 1.4.2
password: opensesame
cache: true
