apiVersion: v2
name: shop
description: The example that scripts/demo installs
version: 1.0.0
