# frozen_string_literal: true

module Casebook
  # Answers questions about a stopped program. Its numbers last until the program runs again.
  class Inspector
    MAX_FRAMES = 2000
    Scope = Struct.new(:frame)

    # Only parses an expression: as a method's body, where `yield` is allowed.
    def self.check_syntax(expression)
      verbose, $VERBOSE = $VERBOSE, nil
      RubyVM::InstructionSequence.compile("def _\n(#{expression}\n)\nend")
      { result: '', variablesReference: 0 }
    rescue SyntaxError => e
      raise Refusal, Errors.complaint(e)
    ensure
      $VERBOSE = verbose
    end

    def initialize
      @handles = {}
      @last = 0
    end

    def forget
      @handles.clear
    end

    def stack(thread, rest, arguments)
      frames = rest ? rest.frames : Frames.from_backtrace(thread.backtrace_locations)
      count = arguments['levels']&.nonzero? || MAX_FRAMES
      shown = frames.drop(arguments['startFrame'] || 0).first(count).map do |frame|
        source = { path: frame.path } if frame.path.start_with?('/')
        { id: register(rest, frame), name: frame.name, line: frame.line, column: 1, source: source }
      end
      { stackFrames: shown, totalFrames: frames.size }
    end

    def scopes(arguments)
      rest, frame = live_frame(arguments['frameId'])
      { scopes: [{ name: 'Locals', variablesReference: register(rest, Scope.new(frame)), expensive: false }] }
    end

    def variables(arguments)
      rest, subject = find(arguments['variablesReference'])
      values = values_for(rest)
      rest.perform do
        pairs = if Scope === subject
                  is_top = subject.frame.equal?(rest.frames.find { |frame| Frames.user?(frame.path) } || rest.frames.first)
                  values.locals(subject.frame.binding) + (is_top ? rest.extras.to_a : [])
                else
                  values.parts(subject, arguments['start'] || 0, arguments['count'] || 1000)
                end
        { variables: pairs.map { |name, value| values.variable(name, value) } }
      end
    end

    def evaluate(arguments)
      return Inspector.check_syntax(arguments['expression']) unless arguments['frameId']

      rest, frame = live_frame(arguments['frameId'])
      values = values_for(rest)
      rest.perform do
        value = frame.binding.eval(arguments['expression'], '(expression)')
        shown = values.variable(nil, value, values.text(value, arguments['context']))
        shown.merge(result: shown[:value], value: nil)
      end
    end

    private

    def values_for(rest)
      Values.new { |value| register(rest, value) }
    end

    def register(rest, subject)
      @handles[@last += 1] = [rest, subject]
      @last
    end

    def find(id)
      @handles.fetch(id) { raise Refusal, 'the program has run on since' }
    end

    def live_frame(id)
      rest, frame = find(id)
      return [rest, frame] if frame.binding
      raise Refusal, 'Ruby kept no variables for this exception; set a breakpoint before it' if rest

      raise Refusal, 'Ruby cannot read the variables of a thread that waits or is in a library; ' \
                     'set a breakpoint on its next line'
    end
  end
end
