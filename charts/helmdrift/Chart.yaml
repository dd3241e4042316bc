apiVersion: v2
name: helmdrift
description: Watches Helm releases for drift, and serves Prometheus metrics
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
