# frozen_string_literal: true

module Casebook
  # Keeps the last call of one method that ran its key line, or else its last call.
  class Story
    # Past this many lines in one test, calls are only counted, until the last few.
    MAX_STEPS = 3000
    LAST_CALLS = 20

    Call = Struct.new(:enter, :lines, :visits, :shown, :unset, :error, :leave)

    # `expected_calls` is how many an earlier run of the test has made.
    def initialize(function, key_line, expected_calls)
      @first_of_last = expected_calls - LAST_CALLS + 1
      @function = function
      @key_line = key_line
      @name = function.iseq.base_label.to_sym
      returns = Frames.lines(function.iseq, :return)
      @last_line = returns.max unless returns.max == function.iseq.first_lineno
      reset
    end

    def reset
      @open = {}.compare_by_identity
      @kept = nil
      @has_run_key_line = false
      @steps = @calls = 0
    end

    # Takes an event of the method's code.
    def take(trace)
      return if trace.method_id != @name

      @steps = 0 if trace.event == :call && (@calls += 1) == @first_of_last
      return skim(trace) if @steps >= MAX_STEPS

      calls = @open[Thread.current] ||= []
      case trace.event
      when :call then calls << enter(trace)
      when :line then ran(calls.last, trace) if calls.any?
      else leave(calls.pop, trace) if calls.any?
      end
    end

    def raised(error)
      @open[Thread.current]&.each { |call| call.error = error }
    end

    # The protocol's messages for the call that was kept.
    def messages(number)
      return [] unless @kept

      [{ enter: @kept.enter }, *@kept.lines.map { |line| { line: line } }, { leave: @kept.leave }].map do |message|
        message.transform_values { |body| body.merge(call: number) }
      end
    end

    private

    # An earlier call must not pass for the last one.
    def skim(trace)
      unless @open.empty?
        @kept = nil if @open.each_value.any?(&:any?)
        @open.clear
      end
      is_key_line = trace.lineno == @key_line
      @kept = nil if is_key_line || !@has_run_key_line
      @has_run_key_line = true if is_key_line
    end

    def enter(trace)
      parameters = trace.parameters.map(&:last)
      call = Call.new(nil, [], Hash.new(0), nil, trace.binding.local_variables - parameters)
      call.shown = values(call, trace)
      call.enter = { function: @function.name(trace), file: @function.path,
                     arguments: call.shown.select { |one| parameters.include?(one[:name].to_sym) } }
      visit(call, trace.lineno)
      call
    end

    def ran(call, trace)
      return unless @function.lines.include?(trace.lineno)

      # An `ensure` runs with the error still on its way.
      call.error = nil if call.error && !Frames.capture.first.location.label.start_with?('ensure in')
      note_changes(call, trace)
      visit(call, trace.lineno)
    end

    def visit(call, line)
      @steps += 1
      call.lines << { step: call.lines.size + 1, line: line, visit: call.visits[line] += 1 }
    end

    def note_changes(call, trace)
      now = values(call, trace)
      call.lines.last[:changes] = now - call.shown
      call.shown = now
    end

    # The fields of `self` are listed by themselves.
    def values(call, trace)
      Recording.values(trace.binding, call.unset).reject { |one| one[:name] == 'self' }
    end

    # Ruby reports a method that an exception unwinds as returning nil, but not from its `end`.
    def leave(call, trace)
      has_key_line = call.visits.key?(@key_line)
      return if @has_run_key_line && !has_key_line

      @has_run_key_line = has_key_line
      @kept = call
      note_changes(call, trace)
      has_raised = call.error && NilClass === trace.return_value && trace.lineno != @last_line
      call.leave = has_raised ? { raised: Errors.complaint(call.error) } : { returned: Values.new.preview(trace.return_value) }
    end
  end
end
