"""Writes policies.csv: made-up motor policies, with the number of claims on each."""

from pathlib import Path

import numpy as np
import pandas as pd

N = 6000
random = np.random.default_rng(0)
age = random.integers(18, 85, N)
power = random.gamma(9, 10, N).round(-1).clip(40).astype(int)
area = random.choice(["city", "town", "country"], N, p=[0.3, 0.4, 0.3])
years = np.minimum(random.uniform(0.1, 1.6, N), 1).round(2)

rate = 0.12 * (1 + 3 * np.exp(-(age - 18) / 7)) * (power / 90) ** 0.8
rate *= np.select([area == "city", area == "country"], [1.6, 0.7], 1.0)
table = {"driver_age": age, "power_kw": power, "area": area, "years": years}
policies = pd.DataFrame(table | {"claims": random.poisson(rate * years)})
policies.to_csv(Path(__file__).with_name("policies.csv"), index=False, lineterminator="\n")
