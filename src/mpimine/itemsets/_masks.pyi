# Only `_miner` uses this kernel, through `_masks.pxd`.
