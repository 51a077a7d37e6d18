"""Monthly summary of a weather station's export, which has gaps."""

import csv

import numpy as np

# The export, as a spreadsheet saves it: a BOM, CRLF, quoted fields and empty cells.
lines = ['"Day","Station","Temp (°C)","Rain, mm","Wind"']
for day in range(1, 91):
    temp = "" if day % 11 == 0 else f"{4 + day / 9 + (day * 37 % 13) / 4:.1f}"
    rain = "" if day % 17 == 3 else f"{max(0, day * 29 % 19 - 11) * 1.3:.1f}"
    wind = "n/a" if day % 23 == 0 else str(day * 7 % 31)
    lines.append(f'{day},"Oslo, Blindern",{temp},"{rain}",{wind}')
with open("station.csv", "w", encoding="utf-8-sig", newline="") as f:
    f.write("\r\n".join(lines) + "\r\n")


def number(text):
    return float(text) if text.strip() not in ("", "n/a") else np.nan


data = np.loadtxt(
    "station.csv",
    delimiter=",",
    skiprows=1,
    usecols=(0, 2, 3, 4),
    quotechar='"',
    encoding="utf-8-sig",
    converters=number,
)
with open("station.csv", encoding="utf-8-sig", newline="") as f:
    header, *rows = csv.reader(f)
days = np.array([int(row[0]) for row in rows])
temps = np.array([number(row[2]) for row in rows])
wind = np.genfromtxt(
    "station.csv",
    delimiter=",",
    skip_header=1,
    usecols=-1,
    encoding="utf-8-sig",
    missing_values="n/a",
    filling_values=-1,
)
np.testing.assert_array_equal(temps, data[:, 1])
print(data.shape, data.dtype, "missing:", np.isnan(data).sum(axis=0), (wind < 0).sum())

day, temp, rain, wind = data.T
for name, column in zip(header[2:], (temp, rain, wind), strict=True):
    q1, q3 = np.nanpercentile(column, [25, 75])
    print(
        f"{name!a:>16}: {np.nanmean(column):6.2f} +- {np.nanstd(column, ddof=1):.2f}, IQR {q3 - q1:.2f}"
    )

gaps = np.isnan(temp)
temp[gaps] = np.interp(day[gaps], day[~gaps], temp[~gaps])
rain = np.nan_to_num(rain)
month = np.digitize(days, [32, 60])
for m in np.unique(month):
    chosen = month == m
    print(
        ["Jan", "Feb", "Mar"][m],
        chosen.sum(),
        round(temp[chosen].mean(), 2),
        f"{rain[chosen].sum():.1f}",
    )
totals = {int(m): round(float(t), 1) for m, t in enumerate(np.bincount(month, weights=rain))}
print(
    totals,
    "wettest day:",
    days[np.argmax(rain)],
    "top:",
    days[np.argsort(-rain, kind="stable")[:3]],
)

edges = np.flatnonzero(np.diff(np.r_[0, rain == 0, 0]))
print("longest dry spell:", (edges[1::2] - edges[::2]).max(), "days")
weekly = np.convolve(temp, np.ones(7) / 7, mode="valid")
z = (temp - temp.mean()) / temp.std()
print("outliers:", np.where(np.abs(z) > 1.8)[0].tolist(), f"{np.mean(rain > 0):.1%} wet")
complete = data[~np.isnan(data).any(axis=1)]
np.set_printoptions(precision=3, suppress=True)
print(np.corrcoef(complete, rowvar=False))
print(np.nanmax(wind, where=month == 1, initial=0), np.nanmedian(data, axis=0))

np.savetxt(
    "clean.csv",
    np.column_stack([day, temp, rain]),
    fmt=["%d", "%.3f", "%.1f"],
    delimiter=",",
    header="day,temp,rain",
    comments="",
)
np.save("weekly.npy", weekly)
