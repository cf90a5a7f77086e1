"""Image sets: the published ones by name, and users' folders, archives and `.npz` files."""

from moo_nas.data.images.imageset import ImageSet
from moo_nas.data.images.load import RULES, load_images, load_labelled, load_unlabelled
from moo_nas.data.images.published import FULL_SIZES

__all__ = ["FULL_SIZES", "RULES", "ImageSet", "load_images", "load_labelled", "load_unlabelled"]
