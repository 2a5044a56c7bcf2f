"""The public data sets, split by their usual protocols."""

import numpy as np
import pandas as pd
from harness import DATA
from sklearn.utils import shuffle

from epo_nb.compare import Pairs


def icon_days(x, seed):
    """Standardised features, and the training, validation and test days of Mandi et al. (2024)."""
    days = np.split(shuffle(np.arange(len(x)), random_state=seed), [550, 650])
    return (x - x[days[0]].mean(axis=(0, 1))) / x[days[0]].std(axis=(0, 1)), days


def overdose_years():
    """Standardised features and deaths by year and tract, and the years of each part."""
    parts = [
        pd.read_csv(DATA / "overdoses" / f"{part}_x.csv").merge(
            pd.read_csv(DATA / "overdoses" / f"{part}_y.csv"), on=["geoid", "timestep"]
        )
        for part in ("train", "valid", "test")
    ]
    table = pd.concat(parts).set_index(["timestep", "geoid"]).sort_index()
    ends = np.cumsum([part.timestep.nunique() for part in parts])
    deaths = table.pop("deaths").to_numpy(float).reshape(ends[-1], -1)
    x = table.to_numpy().reshape(*deaths.shape, -1)
    x = x[..., x[: ends[0]].std(axis=(0, 1)) > 0]  # one lag reaches back before the first record
    seen = x[: ends[0]]
    years = np.split(np.arange(ends[-1]), ends[:-1])
    return (x - seen.mean(axis=(0, 1))) / seen.std(axis=(0, 1)), deaths, years


def wine_pairs(seed, sizes):
    """Training, validation and test pairs of red wines, with no wine in two parts."""
    wines = pd.read_csv(DATA / "wine" / "winequality-red.csv", sep=";").drop_duplicates()
    wines = wines.sample(frac=1, random_state=seed)
    parts = (wines.iloc[k::3] for k in range(3))
    return [
        Pairs.from_ratings(part.drop(columns="quality"), part.quality, num_pairs=size, seed=seed)
        for part, size in zip(parts, sizes)
    ]


def football_pairs():
    """Matches in order of date; each side has its Elo rating before the match and a home flag."""
    matches, elo, rows = pd.read_csv(DATA / "football" / "results_since_1990.csv"), {}, []
    for match in matches.sort_values("date", kind="stable").itertuples():
        home, away = elo.get(match.home_team, 1500), elo.get(match.away_team, 1500)
        label = np.sign(match.away_score - match.home_score)
        rows.append((home, not match.neutral, away, 0, label))
        change = 20 * ((1 - label) / 2 - 1 / (1 + 10 ** ((away - home) / 400)))
        elo[match.home_team], elo[match.away_team] = home + change, away - change
    rows = np.array(rows, float)
    return Pairs(rows[:, :2], rows[:, 2:4], rows[:, 4])
