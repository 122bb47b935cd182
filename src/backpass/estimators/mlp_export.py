"""The drop-ins' way out to ONNX."""

import os
from typing import Any

from sklearn.utils.validation import check_is_fitted


class OnnxMixin:
    def to_onnx(self: Any, path: str | os.PathLike[str]) -> None:
        """Write an ONNX graph whose input `X` is rows x features, in the precision of `coefs_`.

        A classifier gives `probabilities` and `label`, and a regressor `prediction`. See docs/export.md.

        >>> from backpass import MLPRegressor
        >>> MLPRegressor(solver="lbfgs").fit([[0.0], [1.0]], [1.0, 3.0]).to_onnx("line.onnx")
        """
        from backpass.export.graphs import drop_in_graph

        check_is_fitted(self)
        weights = self._present_weights(self._dtype())
        drop_in_graph(weights, getattr(self, "classes_", None), vars(self)).write(path)
