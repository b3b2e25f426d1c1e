"""Splits a metric's name into plain lower-case words, however its tool has joined them."""

import re
from functools import lru_cache

_SPELLED_OUT = {"losses": "loss", "gnorm": "grad norm", "gradient": "grad"}
_SPELLED_OUT |= {"gradnorm": "grad norm", "vloss": "val loss"}
_SPELLED_OUT |= {"trl": "train loss", "tel": "val loss"}  # llm.c
_SPELLED_OUT |= {"потери": "loss", "verlust": "loss", "pérdida": "loss", "perte": "loss"}
_SPELLED_OUT |= {"perda": "loss", "точность": "accuracy", "обучение": "train", "тест": "test"}
_SPELLED_OUT |= dict.fromkeys(("валидация", "validierung", "validación", "validação"), "val")
# Chinese, Japanese and Korean may put no space between words.
_UNSPACED = {"损失": "loss", "損失": "loss", "训练": "train", "訓練": "train", "验证": "val"}
_UNSPACED |= {"驗證": "val", "検証": "val", "测试": "test", "測試": "test", "テスト": "test"}
_UNSPACED |= {"准确率": "accuracy", "準確率": "accuracy", "正解率": "accuracy", "学习率": "lr"}
_UNSPACED |= {"손실": "loss", "학습률": "lr", "학습": "train", "검증": "val", "테스트": "test"}
_UNSPACED |= {"정확도": "accuracy"}
_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])|(?<=[a-z]{3})(?=loss)")  # valLoss, valloss


@lru_cache(maxsize=1 << 16)
def words(name: str) -> tuple[str, ...]:
    if not name.isascii():
        name = re.sub("|".join(_UNSPACED), lambda found: f" {_UNSPACED[found[0]]} ", name)
    parts = re.findall(r"[^\W_]+", _JOINT.sub(" ", name).casefold())
    return tuple(word for part in parts for word in _SPELLED_OUT.get(part, part).split())
