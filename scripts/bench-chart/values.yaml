# Each app has five objects.
apps: 2
# Labels every object, as the version of a real chart does.
label: 1
# Changes the first Deployment alone.
tag: 1
# In place of the apps: lines, json, list or namespaces.
shape: ""
