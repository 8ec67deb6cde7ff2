# frozen_string_literal: true

module Casebook
  # Records the hits of a probe without stopping. The first are sent at once, and of the rest the latest are held.
  class Hits
    FAILURES = [StandardError, ScriptError, SystemStackError, SystemExit].freeze
    VARIABLE = /\b[a-z_]\w*/
    # Only names, whole numbers and operators that assign nothing.
    PLAIN = %r{\A(?>[a-z_]\w*|\d+|[<>=!]=|[-+*<>!&|() \[\]]|[/%] )+\z}

    # `watch` is the protocol's `Watch`.
    def initialize(watcher, channel, watch)
      @watcher = watcher
      @channel = channel
      @head, @tail = watch.values_at('head', 'tail')
      @places, @expressions, @condition, @expect, @max_hits =
        watch['hits'].values_at('places', 'expressions', 'condition', 'expect', 'max_hits')
      @names = [*@expressions, @condition, @expect].grep(PLAIN).to_h { |text| [text, text.scan(VARIABLE).uniq.map(&:to_sym)] }
      @compiled = {}
      @values = Values.new
      @frames = {}.compare_by_identity
      { 'if' => @condition, 'expect' => @expect }.compact.each { |argument, text| check_syntax(argument, text) }
      start_over
    end

    # Also in a forked child, whose hits are a series of their own.
    def start_over
      @counts = Array.new(@places.size, 0)
      @total = @failures = @errors = 0
      @held = []
    end

    # Sets a breakpoint at each place, and remembers which place each is.
    def place(breakpoints)
      functions, lines = @places.each_with_index.partition { |place, _| place['function'] }
      answers = lines.group_by { |place, _| place['line'].first }.flat_map do |path, own|
        breakpoints.set_lines(path, own.map { |place, _| { 'line' => place['line'].last } }).zip(own)
      end
      answers += breakpoints.set_functions(functions.map { |place, _| { 'name' => place['function'] } }).zip(functions)
      @indexes = answers.to_h { |answer, (_, index)| [answer[:id], index] }
    end

    def take(ids, trace, line)
      binding = trace.binding
      is_hit, error = @condition ? judge('if', @condition, binding) { |value| value } : true
      return unless is_hit || error

      values = @expressions.empty? ? Recording.values(binding, []) : @expressions.map { |text| result(text, binding) }
      holds, error = judge('expect', @expect, binding) { |value| @watcher.truth(value) } if @expect && !error
      hit = { frame: frame(trace, line || trace.lineno), values: values, holds: holds, error: error, test: @watcher.test }
      hit[:scene] = @watcher.scene(Frames.capture, line: line) if holds == false && @failures.zero?
      @channel.exclusively { add(hit, ids) }
    end

    def flush
      @channel.exclusively do
        @held.each { |hit| @channel.report(hit: hit) }.clear
        @channel.report(counts: { total: @total, places: @counts, failures: @failures })
      end
    end

    private

    def check_syntax(argument, text)
      Inspector.check_syntax(text)
    rescue Refusal => e
      @channel.report(refused: "`#{argument}` `#{text}` does not parse (#{e.message}); write a ruby expression")
    end

    def add(hit, ids)
      hit[:number] = @total += 1
      is_first = ids.map { |id| @counts[@indexes[id]] += 1 }.include?(1)
      is_news = (hit[:holds] == false && (@failures += 1) == 1) || (hit[:error] && (@errors += 1) == 1)
      @total <= @head ? @channel.report(hit: hit) : @held.push(hit)
      @held.shift if @held.size > @tail
      # casebook ends a run at the counts that reach `max_hits`, which may be those of several processes.
      flush if is_first || is_news || (@max_hits && (@total <= @head || @total == @max_hits))
      Real::EXIT.call(0) if @total == @max_hits
    end

    # The block's verdict on the value, or nil and what was raised.
    def judge(argument, text, binding)
      [yield(evaluate(text, binding))]
    rescue *FAILURES => e
      [nil, "`#{argument}` raised #{Errors.complaint(e)}"]
    end

    # Compiling is most of what an expression costs, so one that needs only local variables is compiled once.
    def evaluate(text, binding)
      names = @names[text]
      return binding.eval(text, '(expression)') unless names&.all? { |name| binding.local_variable_defined?(name) }

      function = @compiled[text] ||= Hits.class_eval("->(#{names.join(', ')}) { #{text} }", '(expression)')
      function.call(*names.map { |name| binding.local_variable_get(name) })
    end

    def result(text, binding)
      value = evaluate(text, binding)
      { name: text, value: @values.preview(value), type_name: @values.type(value) }
    rescue *FAILURES => e
      { name: text, value: Errors.complaint(e), failed: true }
    end

    # Reading the stack is slow, so it is done once for each line of each class.
    def frame(trace, line)
      owner = Module === trace.self ? trace.self : trace.defined_class
      ((@frames[owner] ||= {})[trace.path] ||= {})[line] ||= Watcher.place(Frames.capture.first).merge(line: line)
    end
  end
end
