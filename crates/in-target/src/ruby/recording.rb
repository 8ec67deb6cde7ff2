# frozen_string_literal: true

module Casebook
  # The lines of one traced call, each with the variables that it changed.
  class Recording
    # The variables as the protocol's `Value`s. Those named in `unset` are left out while they are nil.
    def self.values(binding, unset)
      values = Values.new
      values.locals(binding).filter_map do |name, value|
        next if NilClass === value && unset.include?(name.to_sym)

        { name: name, value: values.preview(value), type_name: values.type(value) }
      end
    end

    # The same for expressions.
    def self.results(binding, expressions)
      values = Values.new
      expressions.map do |expression|
        value = binding.eval(expression, '(expression)')
        { name: expression, value: values.preview(value), type_name: values.type(value) }
      rescue StandardError, ScriptError, SystemStackError, SystemExit => e
        { name: expression, value: Errors.complaint(e), failed: true }
      end
    end

    # The lines of a call that `is_held` are sent only by `release`.
    def initialize(wire, call, unset, is_held, expressions)
      @expressions = expressions
      @wire = wire
      @call = call
      @unset = unset
      @held = [] if is_held
      @visits = Hash.new(0)
      @steps = 0
    end

    def held?
      !@held.nil?
    end

    def line
      @running[:line]
    end

    # True once, if the method's first statement is on the line of its `def`.
    def repeats_head?(number)
      is_first = !@has_left_head
      @has_left_head = true
      is_first && number == line
    end

    # A line is sent before it runs, since it may be the one that hangs.
    def start(number, values)
      @values = values
      @running = { call: @call, step: @steps += 1, line: number, visit: @visits[number] += 1 }
      held? ? @held << @running : @wire.report(line: @running)
    end

    def advance(number, binding)
      values = Recording.values(binding, @unset) | Recording.results(binding, @expressions)
      @running[:changes] = values - @values
      @wire.report(line: @running) if !held? && @running[:changes].any?
      start(number, values)
    end

    def release
      @held&.each { |line| @wire.report(line: line) }
    end
  end
end
