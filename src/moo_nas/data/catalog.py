"""The published data sets: where each file comes from, its checksum, and whom to credit."""

from dataclasses import dataclass


@dataclass(frozen=True)
class File:
    """One published file. `checksum` is `algorithm:digits`, or None where none is published."""

    name: str
    url: str
    checksum: str | None


@dataclass(frozen=True)
class DataSet:
    """What a named problem reads. One without files comes with scikit-learn."""

    about: str
    credit: str
    megabytes: float = 0
    files: tuple[File, ...] = ()


def _file(url: str, name: str = "") -> File:
    name = name or url.rpartition("/")[2].partition("?")[0]
    return File(name, url, _CHECKSUMS[name])


def _files(*urls: str) -> tuple[File, ...]:
    return tuple(map(_file, urls))


def _uci(about: str, authors: str, megabytes: float = 0, *paths: str) -> DataSet:
    return DataSet(about, f"{authors} (UCI, CC BY 4.0)", megabytes, _files(*(f"{_UCI}/{path}" for path in paths)))


_CHECKSUMS = {
    "ionosphere.data": "sha256:46d52186b84e20be52918adb93e8fb9926b34795ff7504c24350ae0616a04bbd",
    "SPECT.train": "sha256:0fd0258bfc8eb986623a45890676465ee92e738a95fdc01a6aef893d9c920115",
    "SPECT.test": "sha256:a152d1812a84da3ad18e759ac3433e57f407a6871c2f2fe0dda6779c90d58b82",
    "yeast.data": "sha256:7cf61776fc04f527f93bf57a327b863893a1225d82df02d457e8950173218258",
    "abalone.data": "sha256:de37cdcdcaaa50c309d514f248f7c2302a5f1f88c168905eba23fe2fbc78449f",
    "pop_failures.dat": "sha256:8a892cbb056072e84749aed7409d6f17c7b4a1c899fc98ce52dc2af8b727ff9c",
    "glass.data": "sha256:dd67373f4baf2807345df02cbfef2093d342e61ad0d82a4fb79af43ef8ce449d",
    "parkinsons.data": "sha256:a36116c2deac07895b79ce97a2f99a1b3720ac4892995ff5c3b9ccb397ed2bc5",
    "cifar-10-binary.tar.gz": "sha256:c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
    "train-images-idx3-ubyte.gz": "sha256:440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    "train-labels-idx1-ubyte.gz": "sha256:3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
    "t10k-images-idx3-ubyte.gz": "sha256:8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1-ubyte.gz": "sha256:f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    "phenotypes.csv": "sha256:39eeaa2a12ea9d13e87467082728876611f693d4ac853f2c008cdf430d6c68e0",
    "dump.json": "sha256:f7e7477bc83e2c364a9790522dae859982ad6a8182d28693a9521766ec093636",
    "nas-bench-macro_cifar10.json": "sha256:686dee8363cc21cca8c1f321ad5749454f2d9b9ca5972682e137e539bc522297",
    "ChestXRay2017.zip": "sha256:13efc055629733dbab07877f8b3c9f81097840dbcdaa326a8542322c2281ce36",
    "EuroSAT_RGB.zip": "md5:f46e308c4d50d4bf32fedad2d3d62f3b",
    "pneumoniamnist.npz": "md5:28209eda62fecd6e6a2d98b1501bb15f",
    "BreaKHis_v1.tar.gz": None,
}
_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
_MNIST = "https://ossci-datasets.s3.amazonaws.com/mnist"
_CHAGAS = "https://raw.githubusercontent.com/clbcabral/PonyGE2/8cb27dd16272b9e33bc5c303df3b783ea05c5cbc"
_MACRO = "https://raw.githubusercontent.com/xiusu/NAS-Bench-Macro/61a2bfc2ca0dce04d0997e6cf498047c27d6acf2"
_MENDELEY = "https://data.mendeley.com/public-files/datasets/rscbjbr9sj/files"

_IDX = ("images-idx3", "labels-idx1")

DATA_SETS = {
    "ion": _uci(
        "Ionosphere: bad radar returns", "Sigillito, Wing, Hutton and Baker", 0.08, "ionosphere/ionosphere.data"
    ),
    "spect": _uci(
        "SPECT heart: normal scans", "Cios, Kurgan and Goodenday", 0.01, "spect/SPECT.train", "spect/SPECT.test"
    ),
    "yeast1": _uci("Yeast proteins: MIT", "Nakai", 0.09, "yeast/yeast.data"),
    "yeast2": _uci("Yeast proteins: ME3", "Nakai", 0.09, "yeast/yeast.data"),
    "abal1": _uci(
        "Abalone: 18 rings against 9", "Nash, Sellers, Talbot, Cawthorn and Ford", 0.19, "abalone/abalone.data"
    ),
    "abal2": _uci("Abalone: 19 rings", "Nash, Sellers, Talbot, Cawthorn and Ford", 0.19, "abalone/abalone.data"),
    "climate": _uci("Climate simulations: crashes", "Lucas et al.", 0.25, "00252/pop_failures.dat"),
    "glass": _uci("Glass: float-processed building windows", "German", 0.01, "glass/glass.data"),
    "parkinsons": _uci("Parkinson's voice recordings: healthy", "Little", 0.04, "parkinsons/parkinsons.data"),
    "wine": _uci("Wine: the first cultivar", "Aeberhard and Forina"),
    "breast-cancer": _uci("Wisconsin breast cancer: malignant", "Wolberg, Street and Mangasarian"),
    "digits": _uci("1,797 handwritten digits, 8x8", "Alpaydin and Kaynak"),
    "cifar10": DataSet(
        "60,000 photographs of ten classes, 32x32",
        "Krizhevsky, Nair and Hinton",
        170,
        _files("https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"),
    ),
    "mnist": DataSet(
        "70,000 handwritten digits, 28x28",
        "LeCun, Cortes and Burges",
        12,
        _files(*(f"{_MNIST}/{part}-{kind}-ubyte.gz" for part in ("train", "t10k") for kind in _IDX)),
    ),
    "eurosat": DataSet(
        "27,000 satellite images of ten classes, 64x64",
        "Helber, Bischke, Dengel and Borth (MIT; Copernicus Sentinel-2 data)",
        95,
        _files("https://zenodo.org/records/7711810/files/EuroSAT_RGB.zip"),
    ),
    **{
        f"breakhis{zoom}": DataSet(
            f"Breast tumour slides at {zoom}X: benign or malignant",
            "Spanhol, Oliveira, Petitjean and Heutte (may be for non-commercial research only)",
            4300,
            _files("http://www.inf.ufpr.br/vri/databases/BreaKHis_v1.tar.gz"),
        )
        for zoom in (40, 100, 200, 400)
    },
    "chest-xray": DataSet(
        "5,856 chest X-rays: normal or pneumonia",
        "Kermany, Zhang and Goldbaum (CC BY 4.0)",
        1236,
        (_file(f"{_MENDELEY}/f12eaf6d-6023-432f-acc9-80c9d7393433/file_downloaded", "ChestXRay2017.zip"),),
    ),
    "pneumoniamnist": DataSet(
        "The same chest X-rays at 28x28",
        "Yang et al., from Kermany et al. (MedMNIST, CC BY 4.0)",
        4,
        _files("https://zenodo.org/records/10519652/files/pneumoniamnist.npz?download=1"),
    ),
    "ge-cnn-cifar10": DataSet(
        "2,482 networks of grammar A, trained on CIFAR-10",
        "da Silva, Rosa and co-authors (from a GPL-3.0 repository)",
        0.18,
        _files(f"{_CHAGAS}/phenotypes.csv"),
    ),
    "ge-cnn-pathmnist": DataSet(
        "2,297 networks of grammar B, trained on PathMNIST",
        "da Silva, Rosa and co-authors (from a GPL-3.0 repository)",
        0.84,
        _files(f"{_CHAGAS}/dump.json"),
    ),
    "nas-bench-macro": DataSet(
        "6,561 MobileNet-like networks, trained on CIFAR-10",
        "Su, Huang, Li, You, Wang, Qian, Zhang and Xu (Apache-2.0)",
        1.2,
        _files(f"{_MACRO}/data/nas-bench-macro_cifar10.json"),
    ),
}
