# frozen_string_literal: true

module Casebook
  # Sends each result to casebook. It has the methods of a minitest reporter.
  module MinitestReporter
    NONE_RAN = 'no test ran; give a file that uses minitest, and as NAME part of `Class#test_name` ' \
               'of a test that is not skipped'

    # Stops at the first failure, before the test's teardown.
    module WatchedTest
      def capture_exceptions
        super do
          yield
        rescue Exception => e
          Testing.failed(e, "#{self.class.name}##{name}") unless Minitest::Skip === e
          raise
        end
      end
    end

    # Tells `Covering` which test is running.
    module CoveredTest
      def run(*)
        covering = Session.current&.covering or return super

        result = nil
        covering.test(self, "#{self.class.name}##{name}") { (result = super).respond_to?(:passed?) && result.passed? }
        result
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

    # The reporter is added last, since a plugin may replace those that it finds.
    module ReportedRun
      def init_plugins(options)
        super.tap do
          Testing.begun('minitest')
          options[:filter] = options[:include] = /\A#{Regexp.union(Testing.only)}\z/ if Testing.only
          reporter << MinitestReporter
        end
      end
    end

    @has_broken_file = false

    class << self
      def install
        Minitest::Test.prepend(WatchedTest)
        Minitest::Test.prepend(CoveredTest) if Session.current&.covering
        Minitest.singleton_class.prepend(ReportedRun)
      end

      def start; end

      def prerecord(suite, name)
        Testing.started("#{suite.name}##{name}")
      end

      def record(result)
        id = "#{result.respond_to?(:klass) ? result.klass : result.class.name}##{result.name}"
        return Testing.finished(id, 'skipped', result.time) if result.skipped?
        return Testing.finished(id, 'passed', result.time) if result.passed?

        Testing.finished(id, 'failed', result.time, result.failure.error)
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
        Testing.finished(Testing.shown(path), 'failed', nil, error)
      end
    end
  end
end
