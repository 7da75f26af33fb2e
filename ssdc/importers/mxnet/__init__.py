"""Reading the symbols and checkpoints of mxnet-ssd and SageMaker."""
