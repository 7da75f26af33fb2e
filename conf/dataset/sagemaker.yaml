format: sagemaker
