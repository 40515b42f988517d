"""Boxes, classes and keypoints, for any skeleton."""
