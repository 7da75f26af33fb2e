"""One reader for each format of labels."""

from ssdc.data.readers.base import Reader
from ssdc.data.readers.caffe import CaffeReader
from ssdc.data.readers.coco import CocoReader
from ssdc.data.readers.mxnet import LstReader, RecReader
from ssdc.data.readers.table import CsvReader
from ssdc.data.readers.tools.createml import CreateMlReader
from ssdc.data.readers.tools.cvat import CvatReader
from ssdc.data.readers.tools.label_studio import LabelStudioReader
from ssdc.data.readers.tools.labelme import LabelMeReader
from ssdc.data.readers.tools.sagemaker import SageMakerReader
from ssdc.data.readers.tools.via import ViaReader
from ssdc.data.readers.voc import VocReader
from ssdc.data.readers.yolo import YoloReader

# Where two forms hold the same labels, the earlier is read.
READERS: dict[str, type[Reader]] = {
    "voc": VocReader,
    "coco": CocoReader,
    "yolo": YoloReader,
    "csv": CsvReader,
    "caffe": CaffeReader,
    "lst": LstReader,
    "rec": RecReader,
    "cvat": CvatReader,
    "labelme": LabelMeReader,
    "labelstudio": LabelStudioReader,
    "createml": CreateMlReader,
    "via": ViaReader,
    "sagemaker": SageMakerReader,
}
