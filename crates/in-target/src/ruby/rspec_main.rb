# frozen_string_literal: true

# The main script of a run of RSpec. Its arguments are the name of the examples to run, which may be
# empty, and then RSpec's own.

name = ARGV.shift
Casebook::RSpecReporter.name = name unless name.empty?
begin
  require 'rspec/core'
rescue LoadError
  abort 'RSpec is not installed for this Ruby, or is not in the Gemfile; run `bundle install` or `gem install rspec`'
end
# The same order every time, so that evidence can be checked again. `seed=` would also make it random.
RSpec.configuration.ordering_manager.instance_variable_set(:@seed, 0)
RSpec::Core::Runner.invoke
