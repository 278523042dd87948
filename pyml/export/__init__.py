"""Hands a fitted model to other tools: ONNX to serve it, and shap to draw its explanations."""

from pyml.export._onnx import to_onnx
from pyml.export._shap import to_shap

__all__ = ["to_onnx", "to_shap"]
