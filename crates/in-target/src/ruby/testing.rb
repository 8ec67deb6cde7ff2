# frozen_string_literal: true

module Casebook
  # What the reporters of minitest and RSpec share. Each is installed when its runner is loaded.
  module Testing
    # It tells a child which test started it. The tests that it runs are part of that one.
    TEST_VARIABLE = 'CASEBOOK_TEST'
    SET_VARIABLE = ENV.method(:[]=)
    ROOT = "#{File.expand_path(ENV.fetch('CASEBOOK_TEST_ROOT', '.'))}/"

    @running = {}
    @awaited = {}
    @has_failed = false
    @only = nil

    class << self
      # The ids of the only tests to run, or nil.
      attr_reader :only

      def watch
        parents_test = ENV.fetch(TEST_VARIABLE, '')
        return join(parents_test) unless parents_test.empty?

        @only = ENV['CASEBOOK_ONLY_TESTS']&.then { |file| Wire.parse(Real::BINREAD.call(file)) }
        TracePoint.new(:end) { |trace| @awaited.delete(Real::NAME.bind_call(trace.self))&.call(trace.self) }.enable
        once_defined('Minitest::Test') { MinitestReporter.install }
        once_defined('RSpec::Core::Example') { RSpecReporter.install }
        pid = Real::PID.call
        at_exit { close if Real::PID.call == pid }
      end

      # The block is given the class of this name, now or when its definition ends. Nothing is autoloaded.
      def once_defined(name, &block)
        found = name.split('::').reduce(Object) do |outer, part|
          outer.const_get(part, false) if outer&.const_defined?(part, false) && !outer.autoload?(part)
        end
        found ? block.call(found) : @awaited[name] = block
      end

      # What is raised or run while the test files load belongs to no test.
      def await
        Session.current&.faults&.is_waiting_for_test = true
        Session.current&.covering&.await_tests
      end

      def begun(runner)
        Session.current&.report(test: { started: runner })
      end

      def started(id)
        @running[id] = true
        session = Session.current or return
        session.faults&.is_waiting_for_test = false
        session.tests[Thread.current] = id
        SET_VARIABLE.call(TEST_VARIABLE, id.delete("\0"))
      end

      # Only the first failure is a stop.
      def failed(error, id = nil)
        Session.current&.covering&.failed(error) if id
        return if @has_failed

        @has_failed = true
        Session.current&.faults&.uncaught(error, id)
      end

      def finished(id, outcome, seconds, error = nil)
        @running.delete(id)
        Session.current&.tests&.delete(Thread.current)
        SET_VARIABLE.call(TEST_VARIABLE, nil)
        ms = (seconds * 1000).round.clamp(0..) if seconds
        failure = Exception === error ? Errors.complaint(error, is_fatal: true) : error
        Session.current&.report(test: { finished: { id: id, outcome: outcome, ms: ms, failure: failure } })
      end

      # A file as it is written in an id.
      def shown(path)
        path.delete_prefix(ROOT)
      end

      private

      def join(test)
        Session.current&.parents_test = test
        Session.current&.report(in_test: test)
      end

      # A test that calls `exit` or `abort` gets no result from its runner.
      def close
        @running.dup.each_key { |id| finished(id, 'failed', nil, 'the process exited before the test ended') }
      end
    end
  end
end
