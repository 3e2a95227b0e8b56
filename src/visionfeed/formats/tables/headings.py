"""The usual headings of a table of images, as `reader.heading` spells them. The most telling come first."""

IMAGE_COLUMNS = (
    "imagepath", "imgpath", "filepath", "filepaths", "path", "filename", "filenames", "fname", "file", "imagefile",
    "imagefilename", "imagename", "imgname", "image", "images", "img", "imageid", "imgid", "idcode", "id", "name",
    "frame",
)  # fmt: skip
LABEL_COLUMNS = (
    "label", "labels", "class", "classes", "classname", "labelname", "category", "categoryname", "target", "classid",
    "labelid", "categoryid",
)  # fmt: skip
SPLIT_COLUMNS = "split", "subset", "set", "dataset", "partition", "stage", "phase", "usage"
FLAG_COLUMNS = {  # the stages that false and true stand for
    "isvalid": ("train", "val"),
    "isval": ("train", "val"),
    "istrain": ("test", "train"),
}
GROUP_COLUMNS = "group", "groupid"
