"""A rulebook: rules, schedules, runbooks and the rota, as one TOML file."""
