"""TIFF, with the axes and calibration of ImageJ and OME files, pyramids and slides."""
