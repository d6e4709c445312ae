files:
  home/.claude/plugins/cache/mk/kit/1.0.0/skills/s/SKILL.md: |
    ---
    description: D
    ---
    ${CLAUDE_PLUGIN_ROOT} ${CLAUDE_SKILL_DIR}
  home/.claude/plugins/cache/mk/kit/1.0.0/.claude-plugin/plugin.json: |-
    {"name": "kit", "version": "1.0.0"}
  home/.claude/plugins/installed_plugins.json: |-
    {"version": 2, "plugins": {"kit@mk": [{"scope": "user", "installPath": "<ROOT>/home/.claude/plugins/cache/mk/kit/1.0.0", "version": "1.0.0", "installedAt": "2026-01-01T00:00:00.000Z", "lastUpdated": "2026-01-01T00:00:00.000Z"}]}}
  home/.claude/plugins/known_marketplaces.json: |-
    {"mk": {"source": {"source": "github", "repo": "example/mk"}, "installLocation": "<ROOT>/home/.claude/plugins/marketplaces/mk", "lastUpdated": "2026-01-01T00:00:00.000Z"}}
  home/.claude/plugins/marketplaces/mk/.claude-plugin/marketplace.json: |-
    {"name": "mk", "owner": {"name": "x"}, "plugins": [{"name": "kit", "source": "./kit"}]}
  home/.claude/settings.json: |-
    {"enabledPlugins": {"kit@mk": true}}
  repo/.claude/settings.json: |-
    {"enabledPlugins":{"kit@mk":false}}
expect:
  menu: []
  listed: {}
