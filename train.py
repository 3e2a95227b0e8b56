"""The same as the `visionfeed` command: python train.py fit --config configs/segmentation/cityscapes_dfn.yaml"""

from visionfeed.cli import main

if __name__ == "__main__":
    main()
