format: caffe
