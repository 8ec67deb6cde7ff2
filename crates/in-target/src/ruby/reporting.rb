# frozen_string_literal: true

module Casebook
  # What a process tells casebook, whether it is being debugged or only watched.
  module Reporting
    attr_reader :faults, :tracing, :covering
    # The id of the test that each thread is running.
    attr_reader :tests
    # The id of the test that started this process, if one did.
    attr_writer :parents_test

    # A thread that a test has started works for it, if no other is running.
    def test
      @tests[Thread.current] || (@tests.values.first if @tests.size == 1) || @parents_test
    end

    def note(text)
      @wire.note(text) if here?
    end

    def report(**message)
      @wire.report(**message) if here?
    end

    # For an expectation. A function is true whatever it would return.
    def truth(value)
      return value ? true : false unless Proc === value || Method === value || UnboundMethod === value

      report(refused: '`expect` is a function, and so always true; call it, or give its body alone')
      raise Refusal, 'it is a function'
    end

    # If the connection ends before the next `flush`, the rest of the run is unknown.
    def expect_more
      @wire.signal('holding') if here?
    end

    # Sends what is known only at the end.
    def flush
      return unless here?

      @hits&.flush
      @tracing&.finish
      @breakpoints.gaps.each { |gap| report(gap: gap) }
      @wire.signal('flushed')
    end

    private

    # `watch` is the protocol's `Watch`.
    def observe(watch, exceptions)
      @tracing = Tracing.new(self, @wire, watch['calls']) if watch['calls']
      @covering = Covering.new(self, watch['coverage']) if watch['coverage']
      @faults = Faults.new(self, exceptions)
    end
  end
end
