"""The workloads. None has dropout, since the two sides could not draw the same numbers."""

from .lstm import LanguageModel, SentenceClassifier
from .recommender import Recommender
from .resnet import ResNet
from .transformer import Bert, Tagger

_NARROW = {"vocabulary": 100, "width": 32, "layers": 2, "batch": 8}

FULL = {
    "resnet50": ResNet(),
    "bert": Bert(),
    "lstm": LanguageModel(),
    "recommender": Recommender(),
    "varying_transformer": Tagger(),
    "varying_lstm": SentenceClassifier(),
}
REDUCED = {
    "resnet50": ResNet(blocks=(2, 1), width=8, side=32, classes=10, batch=8),
    "bert": Bert(**_NARROW, heads=2, longest=16),
    "lstm": LanguageModel(**_NARROW, length=10, most_norm=0.25),
    "recommender": Recommender(tables=2, rows=1000, width=8, hidden=(32, 16), batch=64),
    "varying_transformer": Tagger(**_NARROW, heads=2, shortest=5, longest=50),
    "varying_lstm": SentenceClassifier(**_NARROW, shortest=5, longest=50),
}
