# The version is the system's, so cops that a later one adds stay off.
AllCops:
  NewCops: disable
  SuggestExtensions: false
  TargetRubyVersion: 3.1

Layout/LineLength:
  Max: 130

# The scripts run inside the user's program. They must survive whatever it raises, and their own
# signals must get past its `rescue`.
Lint/InheritException:
  Enabled: false
Lint/RescueException:
  Enabled: false

# These are matters of taste. Some would do harm: `Class === value` calls no method of the value.
Lint/AmbiguousBlockAssociation:
  Enabled: false
Metrics:
  Enabled: false
Naming:
  Enabled: false
Style:
  Enabled: false
