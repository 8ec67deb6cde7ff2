# frozen_string_literal: true

module Casebook
  # Follows the calls of one method, for a client that knows a call by its stack's height. Blocks
  # and `rescue` clauses have frames of their own, so the stack shown holds only the open calls.
  class Tracing
    # `seen` is where the client last saw it. `error` was raised in it since its last line, and
    # `is_doubted` says that the client has heard of an error that it may not survive.
    Call = Struct.new(:frame, :seen, :is_stepped, :error, :is_doubted)
    SAME = BasicObject.instance_method(:equal?)

    # Stands for a step, which holds the other threads back.
    Stride = Struct.new(:thread) do
      def cancel; end
    end

    def initialize(session)
      @session = session
      @calls = Hash.new { |all, thread| all[thread] = [] }.compare_by_identity
      @hooks = {}
      @hooks[:raise] = TracePoint.new(:raise) do |trace|
        calls.each { |call| call.error = trace.raised_exception } if watching?
      end
      @hooks[:raise].enable
    end

    def watch(iseq)
      return if @hooks[iseq]

      lines = Frames.lines(iseq, :return)
      last = lines.max unless lines.max == iseq.first_lineno
      @hooks[iseq] = TracePoint.new(:line, :return) do |trace|
        next unless watching? && calls.last&.frame&.iseq == iseq

        if trace.event == :line
          ran(calls.last)
        elsif trace.method_id.to_s == iseq.base_label
          ended(calls.last, trace.return_value, trace.lineno == last)
        end
      end
      @hooks[iseq].enable(target: iseq)
    end

    def enter(frame, parameters, stop)
      # Ruby lists a variable from the start of its method, where it would pass for an argument.
      frame.unset = frame.binding.local_variables - parameters.map(&:last)
      calls << Call.new(frame, frame)
      show(frame, stop)
    end

    # `next` asks for the lines of the innermost call; anything else only for its end.
    def step(motion, thread)
      @calls[thread].last&.is_stepped = motion == 'next'
      Stride.new(thread)
    end

    def close
      @hooks.each_value(&:disable)
    end

    private

    def calls
      @calls[Thread.current]
    end

    def watching?
      @session.here? && !@session.resting? && @calls.key?(Thread.current)
    end

    def ran(call)
      return unless call.is_stepped || call.error

      frame = Frames.capture.first
      return unless inside?(frame.binding, call.frame.binding)

      call.error = nil unless frame.location.label.start_with?('ensure in')
      return unless call.is_stepped

      # The client has been at the `def`, which may be this very line.
      is_repeat = call.seen.is_entering && call.seen.line == frame.line
      call.is_doubted = false
      is_repeat ? call.seen = frame : show(frame, { reason: 'step' })
    end

    # In a recursion, a block may be an outer call's. It shares its variables with its own.
    def inside?(block, method)
      return true if calls.one? || method.local_variables == block.local_variables

      SAME.bind_call(block.receiver, method.receiver) && method.local_variables.all? do |name|
        !block.local_variable_defined?(name) ||
          SAME.bind_call(block.local_variable_get(name), method.local_variable_get(name))
      end
    end

    # Ruby reports a method that an exception unwinds as returning nil, but not from its `end`.
    def ended(call, value, is_at_end)
      frame = Frames.capture.first
      if call.error && NilClass === value && !is_at_end
        calls.each { |one| one.is_doubted = true }
        show(call.seen, { reason: 'exception', text: call.error.class.to_s, description: Values.message(call.error) })
        extras = {}
      else
        is_news = call.is_doubted || (call.is_stepped && frame.line != call.seen.line)
        # The client takes a result only from the thread that it stepped, so it stops here anyway.
        show(frame, { reason: is_news ? 'step' : 'entry' })
        calls.each { |one| one.error = nil if one.error.equal?(call.error) }
        extras = { '(return)' => value }
      end
      outer = stack.drop(1)
      calls.pop
      @session.rest(outer, { reason: calls.empty? || extras.any? ? 'step' : 'entry' }, extras)
    end

    def show(frame, stop)
      frame.unset = calls.last.frame.unset
      calls.last.seen = frame
      @session.rest(stack, stop)
    end

    # One frame more, so that the outermost call has somewhere to return to.
    def stack
      calls.map(&:seen).reverse << calls.first.frame.dup
    end
  end
end
