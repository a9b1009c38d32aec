"""The copy of the program: all is sent, nothing runs again, and a stand-in is left for the rest."""
