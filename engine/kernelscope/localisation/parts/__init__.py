"""The paper's head: feature points say which part of an object they lie on."""

from kernelscope.localisation.parts.boxes import *  # noqa: F403
