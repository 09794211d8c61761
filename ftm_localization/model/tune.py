import os


def P(k, v):
    return float(os.environ.get("T_" + k, v))
