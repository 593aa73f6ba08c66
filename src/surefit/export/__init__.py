"""A model, with its encoder, rule and certificate, in a form that runs without surefit."""
