"""A fitted model: an encoder, a sum of terms, a link, a residual scale and a decision rule."""
