apiVersion: v2
name: bench
description: The release that scripts/bench times
version: 1.0.0
