"""The fault campaign. docs/campaign.md describes it."""
