"""Writes houses.csv: made-up house sales. Old homes, and those that need work, vary most."""

import csv
from pathlib import Path

import numpy as np

ROWS = 2500
DISTRICTS = {
    "Harbour": 1.45,
    "Old Town": 1.25,
    "Hillside": 1.1,
    "Mill Lane": 0.9,
    "Outskirts": 0.75,
}
CONDITIONS = {"renovated": 1.15, "good": 1.0, "needs work": 0.8}

random = np.random.default_rng(0)
district = random.choice(list(DISTRICTS), ROWS, p=[0.1, 0.15, 0.25, 0.25, 0.25])
condition = random.choice(list(CONDITIONS), ROWS, p=[0.2, 0.6, 0.2])
area = np.round(random.lognormal(np.log(110), 0.38, ROWS))
bedrooms = np.clip(np.round(area / 38 + random.normal(0, 0.6, ROWS)), 1, 7)
built = np.round(2022 - 120 * random.beta(1.2, 2, ROWS))
station = np.round(random.gamma(2, 0.9, ROWS), 1)
garden = random.random(ROWS) < np.minimum(area / 180, 0.95)

worth = 4200 * area**0.88 * (1 + 0.07 * garden) * (0.88 + 0.2 * np.exp(-station))
worth *= np.array([DISTRICTS[d] * CONDITIONS[c] for d, c in zip(district, condition, strict=True)])
worth *= 1 + ((built - 1965) / 160) ** 2
doubt = 0.025 + 0.0006 * (2022 - built) + 0.06 * (condition == "needs work")
price = np.round(worth * np.exp(doubt * random.standard_t(6, ROWS)), -2)

columns = {
    "listing_id": 1 + np.arange(ROWS),
    "district": district,
    "area_m2": area.astype(int),
    "bedrooms": bedrooms.astype(int),
    "built": built.astype(int),
    "condition": condition,
    "garden": np.where(garden, "yes", "no"),
    "station_km": station,
    "price": [f"${value:,.0f}" for value in price],
}
with Path(__file__).with_name("houses.csv").open("w", newline="") as file:
    csv.writer(file, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])
