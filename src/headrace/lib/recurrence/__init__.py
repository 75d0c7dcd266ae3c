"""The loops that run a recurrent cell, of any library, over sequences."""
