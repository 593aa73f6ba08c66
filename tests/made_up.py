"""Seeded data for the tests."""

import numpy as np
import pandas as pd


def blobs(n=120, n_classes=2, n_features=4, spread=1.0, seed=0):
    random = np.random.default_rng(seed)
    y = np.arange(n) % n_classes
    centres = 1.5 * random.normal(size=(n_classes, n_features))
    return centres[y] + spread * random.normal(size=(n, n_features)), y


def rings(n=300, seed=0):
    X = np.random.default_rng(seed).normal(size=(n, 2))
    return X, 1 * (np.hypot(*X.T) > 1.2)


def coin_flips(n=100, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(n, 4)).round(3), columns=list("abcd"))
    return frame.assign(outcome=random.choice(["yes", "no"], n))


def loans(n=200, seed=0):
    random = np.random.default_rng(seed)
    income = random.uniform(1.5, 5, n).round(2)
    months = random.integers(6, 60, n)
    home = random.choice(["Own", "Rent", "Family"], n)
    risk = months / 15 - income + (home == "Rent") + random.normal(0.7, 0.4, n)
    outcome = np.where(risk > 0, "late", "repaid")
    return pd.DataFrame({"income": income, "months": months, "home": home, "outcome": outcome})


def reviews(n=300, seed=0):
    """Those that say "rude" end in leaving."""
    random = np.random.default_rng(seed)
    filler = ["the", "a", "our", "my", "table", "food", "wine", "was", "came", "with", "very"]
    y = np.where(random.random(n) < 0.3, "left", "stayed")
    words = ([*random.choice(filler, 9), "rude" if end == "left" else "so"] for end in y)
    review = [" ".join(random.permutation(each)) for each in words]
    title = [" ".join(random.choice(filler, 8)) for _ in y]
    return pd.DataFrame({"title": title, "months": random.integers(1, 60, n), "review": review}), y


def prices(n=200, seed=0):
    random = np.random.default_rng(seed)
    area, age = random.uniform(40, 200, n).round(1), random.uniform(0, 100, n).round(1)
    town = random.choice(["Leeds", "York"], n)
    price = 40 * area + 500 * (town == "York") + (60 + 5 * age) * random.normal(size=n)
    return pd.DataFrame({"area": area, "age": age, "town": town, "price": price.round(2)})


def seven_node_concept(n=1000, noise=0.05, seed=0):
    random = np.random.default_rng(seed)
    X = random.random((n, 7)) < 0.5
    x = X.T
    y = np.where(x[0], x[1] | (x[2] & x[3]), ~x[1] & (x[4] | x[5]))
    return 1.0 * X, 1 * (y ^ (random.random(n) < noise))


def saved(frame, name="data.csv", **options):
    frame.to_csv(name, index=False, **options)
    return name


def features_and_labels(frame):
    return frame.drop(columns="outcome"), frame["outcome"].to_numpy()
