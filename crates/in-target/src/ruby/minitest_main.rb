# frozen_string_literal: true

# The main script of a run of minitest. Its arguments are whether to go on after a file that does not
# load (`true` or `false`), the same for whether a test's whole name is to be preferred, a count, that
# many files, and minitest's options.

module Casebook
  # Stops at the first failure, before the test's teardown.
  module WatchedTest
    class << self
      attr_accessor :has_failed

      def failed(error, test = nil)
        return if has_failed

        self.has_failed = true
        Session.current&.faults&.uncaught(error, test)
      end
    end

    def capture_exceptions
      super do
        yield
      rescue Exception => e
        unless Minitest::Skip === e
          Session.current&.covering&.failed(e)
          WatchedTest.failed(e, "#{self.class.name}##{name}")
        end
        raise
      end
    end
  end

  # Tells `Covering` which test is running.
  module CoveredTest
    def run(*)
      covering = Session.current&.covering or return super

      covering.test(self, "#{self.class.name}##{name}") { super }
    end

    def assert_equal(expected, actual, *)
      super
    rescue Minitest::Assertion => e
      Session.current&.covering&.compared(e, expected, actual)
      raise
    end

    # What this calls only words a failure.
    def mu_pp(*)
      covering = Session.current&.covering or return super

      covering.muted { super }
    end
  end

  # Sends each result to casebook. It has the methods of a minitest reporter.
  class TestReporter
    NONE_RAN = 'no test ran; give a file that uses minitest, and as NAME part of `Class#test_name` ' \
               'of a test that is not skipped'

    def initialize
      @running = {}
      @has_broken_file = false
    end

    def start; end

    def prerecord(suite, name)
      Session.current&.faults&.is_waiting_for_test = false
      id = "#{suite.name}##{name}"
      Session.current&.tests&.store(Thread.current, id)
      @running[id] = true
    end

    def record(result)
      id = "#{result.respond_to?(:klass) ? result.klass : result.class.name}##{result.name}"
      @running.delete(id)
      Session.current&.tests&.delete(Thread.current)
      ms = (result.time * 1000).round.clamp(0..) if result.time
      return finished(id, 'skipped', ms: ms) if result.skipped?
      return finished(id, 'passed', ms: ms) if result.passed?

      finished(id, 'failed', ms: ms, failure: Errors.complaint(result.failure.error, is_fatal: true))
    end

    # casebook shows this only if no test has passed or failed.
    def report
      Session.current&.report(test: { none_ran: NONE_RAN })
    end

    def passed?
      !@has_broken_file
    end

    def broken_file(path, error)
      @has_broken_file = true
      finished(path.delete_prefix("#{Real::PWD.call}/"), 'failed', failure: Errors.complaint(error, is_fatal: true))
    end

    # A test that calls `exit` or `abort` gets no result from minitest.
    def close
      @running.each_key { |id| finished(id, 'failed', failure: 'the process exited before the test ended') }
    end

    private

    def finished(id, outcome, **details)
      Session.current&.report(test: { finished: { id: id, outcome: outcome, **details } })
    end
  end

  TEST_REPORTER = TestReporter.new

  # The reporter is added last, since a plugin may replace those that it finds.
  module ReportedRun
    def init_plugins(*)
      super.tap { reporter << TEST_REPORTER }
    end
  end
end

# The same order every time, so that evidence can be checked again.
ENV['SEED'] ||= '0'
$LOAD_PATH.unshift(*%w[lib test spec].map { |folder| File.expand_path(folder) })
at_exit { Casebook::TEST_REPORTER.close }
Casebook::Session.current&.faults&.is_waiting_for_test = true
Casebook::Session.current&.covering&.await_tests
runs_all, prefers_whole_name = ARGV.shift(2).map { |word| word == 'true' }
ARGV.shift(Integer(ARGV.shift)).each do |file|
  require file
rescue SignalException
  raise
rescue Exception => e
  # A file may leave early where its tests do not apply.
  next if SystemExit === e && e.success?

  Casebook::TEST_REPORTER.broken_file(file, e)
  raise unless runs_all

  Casebook::WatchedTest.failed(e)
  warn e.full_message(highlight: false)
end
exit Casebook::TEST_REPORTER.passed? unless defined?(Minitest::Test)

if prefers_whole_name
  # The options start with `-n /PATTERN/`.
  whole = /(\A|#|::|#test_\d{4}_)#{ARGV[1][1..-2]}\z/
  suites = Minitest::Runnable.runnables
  ids = suites.flat_map { |suite| suite.instance_methods.grep(/\Atest_/).map { |name| "#{suite}##{name}" } }
  ARGV[1] = "/#{whole.source}/" if ids.any?(whole)
end
Minitest::Test.prepend(Casebook::WatchedTest)
Minitest::Test.prepend(Casebook::CoveredTest) if Casebook::Session.current&.covering
Minitest.singleton_class.prepend(Casebook::ReportedRun)
Minitest.autorun
