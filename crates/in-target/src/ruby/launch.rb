# frozen_string_literal: true

# Loaded with `ruby -r` by a program or tests that have a Gemfile, as `bundle exec` would be used.

before = ENV.to_h
begin
  require 'bundler'
  Bundler.ui.silence { Bundler.setup }
rescue StandardError, ScriptError => e
  rejection = e.message.strip.lines.first.to_s.strip
  ENV.replace(before.reject { |name, _| name == 'BUNDLE_GEMFILE' })
  Gem.clear_paths
end

require_relative 'hook'
if rejection && defined?(Casebook::Session)
  Casebook::Session.current&.note("Bundler rejects the Gemfile, so this ran without it: #{rejection}")
end
