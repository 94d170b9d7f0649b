defaults:
  - sam
  - _self_

name: sam_positive
positive: true
