# frozen_string_literal: true

module Casebook
  # Follows the calls of one method and reports them, without stopping the program.
  class Tracing
    # After this many lines recorded in case their call raises, no further call is recorded for that.
    SPECULATIVE_LINES = 1500
    # After this many, neither are those that have begun.
    MAX_SPECULATIVE_LINES = 3000

    # One without a `number` is a call of the same code that is not the method asked for. `depth`
    # counts the numbered calls around it, and `error` was raised in it since its last line.
    Call = Struct.new(:iseq, :binding, :depth, :number, :recording, :error)

    # `watch` is the protocol's `CallWatch`.
    def initialize(session, wire, watch)
      @session = session
      @wire = wire
      @file = watch['file']
      @expressions = watch['expressions'] || []
      asked = Hash === watch['lines_of'] ? watch['lines_of'] : {}
      @number = asked['number']
      @counter = watch['counter']
      @condition = asked['first_where']
      @seeks_error = asked.empty?
      @total = @speculative_lines = 0
      @hooks = { raise: TracePoint.new(:raise) { |trace| raised(trace.raised_exception) } }
      @hooks[:raise].enable
      @inline = {}.compare_by_identity
    end

    def file?
      !@file.nil?
    end

    def watches?(iseq)
      @hooks.key?(iseq)
    end

    def covers?(path)
      !@file || Real::IDENTICAL.call(@file, path)
    end

    # The block says whether a call of this code, given as its event, is one of the method asked for.
    def watch(iseq, &is_wanted)
      return if @hooks[iseq]

      lines = Frames.lines(iseq, :return)
      last = lines.max unless lines.max == iseq.first_lineno
      name = iseq.base_label.to_sym
      @hooks[iseq] = TracePoint.new(:call, :line, :return) do |trace|
        next if (trace.event == :line && @inline.delete(Thread.current)) || trace.method_id != name || @session.resting?
        next forked(trace) unless @session.here?

        uninterrupted do
          close_overflowed(trace.event == :call ? 1 : 0)
          if trace.event == :call
            enter(iseq, trace, is_wanted)
          elsif calls.last&.iseq == iseq
            trace.event == :line ? ran(calls.last, trace) : leave(calls.pop, trace, trace.lineno == last)
          end
        end
      end
      @hooks[iseq].enable(target: iseq)
      pass_inline(iseq)
    end

    def finish
      close_overflowed(0)
      @session.report(gap: Session::DISABLED) unless @hooks.each_value.all?(&:enabled?)
      @session.report(counts: { total: @total })
    end

    # In a forked child, whose calls are a series of their own.
    def start_over
      @total = 0
      calls.clear
    end

    def close
      @hooks.each_value(&:disable)
    end

    private

    # A block on one line is part of its statement, and no visit to that line.
    def pass_inline(iseq)
      Frames.family(iseq).each do |outer|
        Frames.lines(outer).uniq.each do |line|
          inline = Statements.one_line_block?(outer, line) ? [outer] : Statements.inline(outer, line)
          hooks = Statements.on_inline(inline, line) { @inline[Thread.current] = true }
          hooks.each { |hook| @hooks[hook] = hook }
        end
      end
    end

    # The open calls of this fiber, innermost last.
    def calls
      Thread.current[:casebook_calls] ||= []
    end

    def raised(error)
      Thread.current[:casebook_calls]&.each { |call| call.error = error }
    end

    # Another thread's `raise`, such as a timeout, waits until after. Ruby has no event for it then.
    def uninterrupted(&work)
      Thread.handle_interrupt(Object => :never, &work)
    rescue Exception => e
      raised(e)
      raise
    end

    def forked(trace)
      return if trace.event != :call || @has_told_of_fork

      @has_told_of_fork = true
      @wire.report(gap: "forked child #{Real::PID.call} made calls that were not seen: only the parent is traced")
    end

    def enter(iseq, trace, is_wanted)
      outer = calls.last
      call = Call.new(iseq, trace.binding, outer ? outer.depth + (outer.number ? 1 : 0) : 0)
      calls << call
      return unless is_wanted.call(trace)

      # Ruby lists a variable from the start of its method, where it would pass for an argument.
      unset = call.binding.local_variables - trace.parameters.map(&:last)
      arguments = Recording.values(call.binding, unset)
      holds = holds?(@condition, call.binding)
      function = Frames.qualify(trace.defined_class, trace.self, iseq.base_label)
      @wire.exclusively do
        call.number = @total += 1
        is_asked_for = (@number && number_in_run == @number) || (holds && !@condition.nil?)
        @condition = nil if is_asked_for
        is_recorded = is_asked_for || (@seeks_error && @speculative_lines < SPECULATIVE_LINES)
        arguments += Recording.results(call.binding, @expressions) if is_recorded
        @wire.report(enter: { call: call.number, depth: call.depth, function: function, file: Frames.file_of(iseq),
                              arguments: arguments, is_asked_for: is_asked_for, test: @session.test })
        next unless is_recorded

        is_held = !is_asked_for && call.number > 1
        call.recording = Recording.new(@wire, call.number, unset, is_held, @expressions)
        call.recording.start(iseq.first_lineno, arguments)
        @speculative_lines += 1 if is_held
      end
    end

    # The calls of every process count, and each adds a byte to one file.
    def number_in_run
      return @total unless @counter

      Real::OPEN.call(@counter, 'ab') { |file| file.syswrite('.') && file.sysseek(0, IO::SEEK_CUR) }
    end

    def holds?(condition, binding)
      condition && binding.eval(condition, '(condition)') ? true : false
    rescue StandardError, ScriptError, SystemStackError, SystemExit => e
      @condition = nil
      @wire.report(refused: "`if` raised #{Errors.complaint(e)} at call #{@total + 1}; " \
                            'it is evaluated when a call starts')
      false
    end

    def ran(call, trace)
      return unless (call.recording || call.error) && inside?(trace.binding, call.binding)

      call.error = nil if call.error && !Frames.capture.first.location.label.start_with?('ensure in')
      # The `def` is the first line recorded, and may be this very line.
      record(call, trace) unless call.recording&.repeats_head?(trace.lineno)
    end

    def record(call, trace)
      return unless call.recording

      if call.recording.held? && (!@seeks_error || (@speculative_lines += 1) > MAX_SPECULATIVE_LINES)
        call.recording = nil
      else
        call.recording.advance(trace.lineno, trace.binding)
      end
    end

    # In a recursion, a block may be an outer call's. It shares its variables with its own.
    def inside?(block, method)
      return true if calls.one? || method.local_variables == block.local_variables

      Real::SAME.bind_call(block.receiver, method.receiver) && method.local_variables.all? do |name|
        !block.local_variable_defined?(name) ||
          Real::SAME.bind_call(block.local_variable_get(name), method.local_variable_get(name))
      end
    end

    # Ruby has no event for the calls that a stack overflow unwinds. `entering` frames are not in `calls` yet.
    def close_overflowed(entering)
      return unless SystemStackError === calls.last&.error

      alive = Frames.capture.count { |frame| @hooks.key?(frame.iseq) } - entering
      leave_raising(calls.pop) while calls.size > alive
    end

    def leave_raising(call)
      return unless call.number

      call.recording&.release if @seeks_error
      @seeks_error = false
      @wire.report(leave: { call: call.number, raised: Errors.complaint(call.error).delete_suffix(': ') })
    end

    # Ruby reports a method that an exception unwinds as returning nil, but not from its `end`.
    def leave(call, trace, is_at_end)
      if call.error && NilClass === trace.return_value && !is_at_end
        leave_raising(call)
      else
        calls.each { |outer| outer.error = nil if outer.error.equal?(call.error) } if call.error
        return unless call.number

        record(call, trace) if call.recording&.line != trace.lineno
        @wire.report(leave: { call: call.number, returned: Values.new.preview(trace.return_value) })
      end
    end
  end
end
