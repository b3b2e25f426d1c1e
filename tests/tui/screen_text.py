"""What an app shows. This is the one place that uses a private name of Textual.

The public way, `export_screenshot`, goes through SVG, and is too slow to poll.
"""


def strips(app):
    return app.screen._compositor.render_strips()


def shown(app):
    return "\n".join(strip.text for strip in strips(app))
