"""LabelMe's JSON and CVAT's XML, which both hold shapes drawn on images."""
