"""What a run stores of a script's command and settings."""

import hashlib
import shlex

import pytest

from tx_tui.engine.privacy.credentials import hide_in_command, hide_in_settings, hide_in_text
from tx_tui.engine.privacy.stand_ins import stand_in


@pytest.mark.parametrize(
    "typed",
    [
        *("env GITHUB_TOKEN=@@", "PGPASSWORD=@@", "hub.token=@@", "+db.Pass=@@", "--apiKey=@@"),
        *("--wandb_token @@", "--openai_key @@", "--db_pass @@", "--auth @@", "-password @@"),
        *("--aws_secret_access_key @@", "--hook https://host/@@", "--api_keys a @@"),
        *("postgresql://me:@@@host/db", "--data 'https://host/a?x=1&sig=@@'", "me:@@@host"),
        *("-u me:@@", "-H 'Authorization: Bearer @@'", "-H 'X-Api-Key: @@'"),
        *("--opts a=1,token=@@,b=2", """--opts '{"n": 1, "api_key": "@@"}'"""),
        *("""--opts "{'db': {'pwd': '@@'}}" """, "sh -c 'A_KEY=@@ python t.py --token @@'"),
        *("--opts SOLVER.LR 1 HUB.TOKEN @@", "--set password @@", "wandb login @@"),
        *("sshpass -p @@ ssh host", "docker login -u me -p @@", "sh -c 'sshpass -p @@ scp a b'"),
        *("bash -c 'wandb login @@ && python t.py'", "sh -c 'wandb login --relogin @@; ls'"),
        "--db 'Server=a;Password=@@;User=b'",
    ],
)
@pytest.mark.parametrize(("secret", "other"), [("swordfish", "letmein"), ("271828", "314159")])
def test_a_named_secret_is_not_stored_and_still_tells_runs_apart(typed, secret, other):
    if secret.isdigit() and "keys" in typed:
        secret, other = f"k{secret}", f"k{other}"  # a number of keys would be no secret

    def stored(value):
        return hide_in_command(shlex.split(typed.replace("@@", value)))

    assert secret not in repr(stored(secret))
    assert stored(secret) == stored(secret) == hide_in_command(stored(secret)) != stored(other)


@pytest.mark.parametrize(
    "typed",
    [
        "python -m torch.distributed.run t.py --max_tokens 512 --max_new_token -1 --key_dim 64",
        "--tokenizer gpt2 --pad_token_id 0 --eos_token '</s>' --use_auth_token true --tokens 10B",
        "--model meta-llama/Llama-3.1-8B-Instruct --out ../runs/lr3e-4_bs32_wd0.1/2024-01-01",
        "--revision 0f3c9a7be1d24c58a6f07d9e3b1c5a2f4d6e8b90 --scheduler ReduceLROnPlateau",
        "--from /cache/snapshots/0f3c9a7be1d24c58a6f07d9e3b1c5a2f4d6e8b90 https://host/a.txt",
        "--level token data.txt",
        "sh -c 'python t.py --seed 1 --num_key_value_heads 8'",
    ],
)
def test_an_ordinary_command_is_stored_as_typed(typed):
    assert hide_in_command(shlex.split(typed)) == shlex.split(typed)


def test_secrets_among_settings_and_in_messages():
    settings = {"db.pass": 1234, "argv": ["--token", "abc"], "betas": [0.9, 0.99], "key": None}
    hidden = {"db.pass": stand_in(1234), "argv": ["--token", stand_in("abc")]}
    assert hide_in_settings(settings) == settings | hidden
    assert hide_in_text("KeyError: 'loss'") == "KeyError: 'loss'"
    token = "hf_" + "QzXvKwJb" * 4
    assert hide_in_text(f"Invalid token {token}.") == f"Invalid token {stand_in(token)}."


def test_a_stand_in_cannot_be_worked_out_without_the_users_key(home, tmp_path, monkeypatch):
    mine = stand_in("1234")
    assert hashlib.sha256(b"1234").hexdigest()[:8] not in mine
    assert (home / "stand-ins.key").stat().st_mode & 0o077 == 0
    monkeypatch.setenv("TX_TUI_HOME", str(tmp_path / "another"))
    assert stand_in("1234") != mine
    (tmp_path / "file").touch()
    monkeypatch.setenv("TX_TUI_HOME", str(tmp_path / "file" / "unwritable"))
    assert stand_in("1234") == stand_in("1234") != stand_in("1235")


def test_a_licence_key_is_not_stored():
    assert "EFGH" not in repr(hide_in_command(["t.py", "--license", "ABCD-1234-EFGH-5678"]))
