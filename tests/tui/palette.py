from tx_tui.tui.shell.command_palette import commands_of


async def choose(pilot, words):
    """Runs the one entry of the palette whose title begins with `words`."""
    (command,) = (one for one in commands_of(pilot.app.screen) if one.title.startswith(words))
    pilot.app.call_later(command.callback)
    await pilot.pause()
    await pilot.pause()
