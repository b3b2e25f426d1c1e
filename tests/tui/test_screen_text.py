from textual.app import App
from textual.widgets import Static

from tests.tui.screen_text import shown


async def test_textuals_private_compositor_still_gives_the_screen():
    app = App()
    async with app.run_test(size=(4, 2)) as pilot:
        await app.mount(Static("ab"))
        await pilot.pause()
        assert shown(app) == "ab  \n    "
