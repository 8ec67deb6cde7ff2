# frozen_string_literal: true

# The main script of a run of minitest. Its arguments are a count, that many files, and the options.

module Casebook
  # Stops at the first failure, before the test's teardown.
  module WatchedTest
    class << self
      attr_accessor :has_failed
    end

    def capture_exceptions
      super do
        yield
      rescue Exception => e
        unless WatchedTest.has_failed || Minitest::Skip === e
          WatchedTest.has_failed = true
          Session.current&.faults&.uncaught(e)
        end
        raise
      end
    end
  end
end

# The same order every time, so that evidence can be checked again.
ENV['SEED'] ||= '0'
$LOAD_PATH.unshift(*%w[lib test spec].map { |folder| File.expand_path(folder) })
ARGV.shift(Integer(ARGV.shift)).each { |file| require file }
if defined?(Minitest::Test)
  Minitest::Test.prepend(Casebook::WatchedTest)
  Minitest.autorun
end
