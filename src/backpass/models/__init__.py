"""The bare network and the fitted table model, free of scikit-learn."""
