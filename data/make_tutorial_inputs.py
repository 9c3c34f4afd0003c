"""Write the synthetic inputs of the tutorials on tables and baskets into the current folder."""

import csv

import numpy as np

rng = np.random.default_rng(3)

MEALS = [
    {"coffee": 6.5, "milk": 1.1, "sugar": 0.9},
    {"pasta": 1.4, "tomatoes": 2.2, "basil": 1.5},
    {"bread": 1.8, "butter": 2.6, "jam": 2.9},
    {"beer": 7.9, "crisps": 1.6, "peanuts": 1.9},
]
OTHERS = {"apples": 2.1, "eggs": 2.8, "rice": 1.7, "soap": 1.2, "tea": 3.2, "yogurt": 0.8}


def write(name, header, rows):
    with open(name, "w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def pumps(name, first, count):
    """A pump fails if it is hot and shakes, or is old with dirty oil. 5% of outcomes are wrong."""
    heat, shaking = rng.normal(70, 10, count).round(1), rng.gamma(4, 1, count).round(2)
    age, humidity = rng.integers(1, 13, count), rng.uniform(30, 90, count).round(1)
    oil, site = rng.choice(["clean", "dirty"], count), rng.choice(["north", "south"], count)
    fails = (heat > 72) & (shaking > 4) | (age > 8) & (oil == "dirty")
    outcome = np.where(fails ^ (rng.random(count) < 0.05), "failed", "fine")
    columns = [range(first, first + count), heat, shaking, age, oil, humidity, site, outcome]
    header = ["pump_id", "heat", "vibration", "age", "oil", "humidity", "site", "outcome"]
    write(name, header, zip(*columns, strict=True))


def sales():
    """Each receipt has some of one meal, and two items at random. In town, tea goes with milk."""
    prices = {item: price for meal in [*MEALS, OTHERS] for item, price in meal.items()}
    rows = []
    for receipt in range(5000):
        shop = rng.choice(["town", "village"])
        meal = MEALS[rng.choice(4, p=[0.35, 0.3, 0.2, 0.15])]
        items = {
            item for item, odds in zip(meal, [0.9, 0.7, 0.4], strict=True) if rng.random() < odds
        }
        items |= {*rng.choice(list(prices), 2)}
        if shop == "town" and "tea" in items and rng.random() < 0.8:
            items.add("milk")
        rows += [[receipt, shop, item, rng.integers(1, 4), prices[item]] for item in sorted(items)]
    write("sales.csv", ["receipt", "shop", "product", "quantity", "price"], rows)


pumps("pumps.csv", 1, 2000)
pumps("new_pumps.csv", 2001, 200)
sales()
