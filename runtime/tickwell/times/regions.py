"""The zones that people mean by an abbreviation, a region, a country or a city."""

from tickwell.times import zones

_SHORT = {
    "est edt et eastern": ["America/New_York"],
    "cst cdt ct central": ["America/Chicago"],
    "mst mdt mt mountain": ["America/Denver"],
    "pst pdt pt pacific": ["America/Los_Angeles"],
    "akst akdt": ["America/Anchorage"],
    "hst": ["Pacific/Honolulu"],
    "bst": ["Europe/London"],
    "cet cest": ["Europe/Berlin"],
    "eet eest": ["Europe/Athens"],
    "msk": ["Europe/Moscow"],
    "sast": ["Africa/Johannesburg"],
    "sgt": ["Asia/Singapore"],
    "hkt": ["Asia/Hong_Kong"],
    "jst": ["Asia/Tokyo"],
    "kst": ["Asia/Seoul"],
    "aest aedt aet": ["Australia/Sydney"],
    "acst acdt": ["Australia/Adelaide"],
    "awst": ["Australia/Perth"],
    "nzst nzdt": ["Pacific/Auckland"],
    "ist": ["Asia/Kolkata", "Europe/Dublin", "Asia/Jerusalem"],
}
_PLACES = {
    "Europe/London": "uk, british, england, scotland, wales",
    "Europe/Dublin": "ireland, irish",
    "Europe/Berlin": "germany, german, central european, frankfurt, munich",
    "Europe/Paris": "france, french",
    "Europe/Madrid": "spain, spanish, barcelona",
    "Europe/Rome": "italy, italian, milan",
    "Europe/Amsterdam": "netherlands, dutch",
    "Europe/Zurich": "switzerland, swiss, geneva",
    "Europe/Stockholm": "sweden, swedish",
    "Europe/Warsaw": "poland",
    "Europe/Lisbon": "portugal",
    "Europe/Athens": "greece, eastern european",
    "America/New_York": "ny, nyc, east coast, us eastern, boston, miami",
    "America/Chicago": "us central, dallas, houston",
    "America/Los_Angeles": "la, california, west coast, us pacific, san francisco, seattle",
    "America/Anchorage": "alaska",
    "America/Phoenix": "arizona",
    "America/Halifax": "atlantic",
    "Pacific/Honolulu": "hawaii",
    "Asia/Kolkata": "india, indian, india standard, delhi, mumbai, bangalore",
    "Asia/Shanghai": "china, beijing",
    "Asia/Tokyo": "japan, japanese",
    "Asia/Seoul": "korea, korean",
    "Asia/Jerusalem": "israel",
    "Asia/Dubai": "uae",
    "Africa/Johannesburg": "south africa, cape town",
    "Pacific/Auckland": "nz, new zealand",
}
_NAMED = {name: found for names, found in _SHORT.items() for name in names.split()}
SHORT = "|".join(sorted(_NAMED, key=len, reverse=True))
"""A pattern for the names that need no "time" after them."""
_NAMED |= {name: [zone] for zone, names in _PLACES.items() for name in names.split(", ")}

_NO_CITIES = {"christmas", "easter", "wake", "center", "reunion", "midway", "troll", "casey", "davis", "palmer"}
"""Zones are named for these too, but "wake time" is no zone."""


def zones_of(name: str) -> list[str]:
    """Returns the zones that a name in lower case may mean: usually one, and none if it is unknown."""
    if name in _NAMED:
        return _NAMED[name]
    return [zone] if name not in _NO_CITIES and (zone := zones.of_city(name)) else []
