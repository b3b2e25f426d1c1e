"""Odds in a few characters, for the screen and the command line alike."""


def odds_phrase(odds: float) -> str:
    if odds >= 1e4:
        return f"{odds:.0e}:1".replace("e+0", "e").replace("e+", "e")
    return f"{odds:,.0f}:1" if odds >= 10 else f"{odds:.1f}:1"
