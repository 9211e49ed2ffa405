"""How the window looks: colour roles in a light and a dark theme, fonts, icons and syntax colours.

Widgets name a role and never a colour, so that the theme can change while the window is open.
"""
